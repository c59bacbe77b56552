<?xml version="1.0" encoding="utf-8"?>
<FrameLayout xmlns:android="http://schemas.android.com/apk/res/android" style="@style/Item">
    <LinearLayout android:id="@+id/card" style="@style/Column.Card">
        <LinearLayout style="@style/Line">
            <ImageView
                android:id="@+id/icon"
                android:layout_width="22dp"
                android:layout_height="22dp"
                android:layout_marginEnd="8dp"
                android:importantForAccessibility="no" />
            <TextView
                android:id="@+id/title"
                style="@style/Text.Strong"
                android:layout_width="0dp"
                android:layout_weight="1" />
            <TextView
                android:id="@+id/time"
                style="@style/Text.Muted"
                android:layout_width="wrap_content" />
        </LinearLayout>
        <TextView
            android:id="@+id/summary"
            style="@style/Text.Code"
            android:layout_marginTop="10dp"
            android:layout_marginBottom="8dp" />
        <TextView android:id="@+id/asker" style="@style/Text" android:textSize="14sp" />
        <TextView android:id="@+id/subtitle" style="@style/Text.Muted" />
        <TextView android:id="@+id/note" style="@style/Text.Muted" />
        <TextView
            android:id="@+id/warning"
            style="@style/Text.Callout"
            android:text="@string/ran_anyway" />
    </LinearLayout>
</FrameLayout>
