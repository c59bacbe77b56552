<?xml version="1.0" encoding="utf-8"?>
<FrameLayout xmlns:android="http://schemas.android.com/apk/res/android" style="@style/Item">
    <LinearLayout
        android:id="@+id/card"
        style="@style/Column.Card"
        android:foreground="?android:attr/selectableItemBackground"
        android:clipToOutline="true">
        <LinearLayout style="@style/Line">
            <TextView
                android:id="@+id/title"
                style="@style/Text.Strong"
                android:layout_width="0dp"
                android:layout_weight="1"
                android:layout_marginEnd="8dp"
                android:ellipsize="end"
                android:maxLines="2" />
            <Chronometer
                android:id="@+id/countdown"
                style="@style/Text.Chip"
                android:countDown="true" />
        </LinearLayout>
        <TextView
            android:id="@+id/subtitle"
            style="@style/Text.Muted"
            android:layout_marginTop="2dp" />
        <TextView
            android:id="@+id/summary"
            style="@style/Text.Code"
            android:layout_marginTop="10dp" />
        <TextView
            android:id="@+id/destructive"
            style="@style/Text.Chip"
            android:layout_marginTop="10dp"
            android:backgroundTint="@color/danger_soft"
            android:text="@string/destructive"
            android:textColor="@color/danger" />
        <TextView
            android:id="@+id/note"
            style="@style/Text.Muted"
            android:layout_marginTop="8dp"
            android:textColor="@color/caution" />
    </LinearLayout>
</FrameLayout>
